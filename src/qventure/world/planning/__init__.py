"""The planner behind the agents that are named after attitudes to risk."""
