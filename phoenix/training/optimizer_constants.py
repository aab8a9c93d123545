"""Holds the optimisers' constants. Those of Keras's own optimisers are its defaults."""

EPSILON = 1e-7
BETA_1, BETA_2 = 0.9, 0.999
MOMENTUM = RHO = 0.9
ADAGRADS_FIRST_SUM = 0.1
MUON_MOMENTUM = 0.8
ADAMS_UPDATE = 0.2  # the usual root mean square of Adam's updates, as a share of the learning rate
# Each step has the odd polynomial that is nearest to 1 on the singular values that it may meet (Amsel et al.
# 2025). These two take those from 0.03 to 1 into the range from 0.6 to 1.4. More steps train no better.
NEWTON_SCHULZ = (7.2375, -19.6199, 13.787), (2.9325, -2.1941, 0.4768)
