"""The Python interface. Its names are used as `phoenix.search`, `phoenix.load` and so on."""
