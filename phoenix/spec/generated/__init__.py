"""Written by `make protos`; do not edit."""
