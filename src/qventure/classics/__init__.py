"""The two ancestors of DQN: neural fitted Q-iteration and TD-Gammon."""
