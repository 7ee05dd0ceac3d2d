"""Exporting, converting and compiling models into the files that the backends load."""
