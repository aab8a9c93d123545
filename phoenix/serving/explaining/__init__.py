"""Says why a model predicts what it does, by changing its inputs and watching its outputs."""
