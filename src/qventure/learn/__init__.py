"""The learner: options, networks, targets, replay, the loop and evaluation."""
