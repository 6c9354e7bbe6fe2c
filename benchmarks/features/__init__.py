"""Every feature through every interface, on a small input and a large one, beside a peer or a floor."""
