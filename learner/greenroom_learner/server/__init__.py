"""The learner's dealings with its workers. `hub.py` is what the training thread sees of them."""
