"""The steps that upgrade a home, one file each. `home/migrations.py` lists and runs them."""
