"""The PhoenixSpec: parsing, validation, and conversion to typed settings."""
