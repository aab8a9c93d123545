"""Holds the optimisers' constants. Those of Keras's own optimisers are its defaults."""

EPSILON = 1e-7
BETA_1, BETA_2 = 0.9, 0.999
MOMENTUM = RHO = 0.9
ADAGRADS_FIRST_SUM = 0.1
MUON_MOMENTUM = 0.8
ADAMS_UPDATE = 0.2  # the usual root mean square of Adam's updates, as a share of the learning rate
# Each step of this polynomial draws the singular values towards 1, and raises small ones quickly.
NEWTON_SCHULZ, NEWTON_SCHULZ_STEPS = (3.4445, -4.775, 2.0315), 5
