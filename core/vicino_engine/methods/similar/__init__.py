"""The items most like one item, or like a basket of them."""
