"""Gives Gymnasium the ids of the worlds, without loading the simulator."""

import gymnasium

WORLD_IDS = {f"qventure/{name.title()}-v0": name for name in ("flat", "hills", "rugged")}


def register_worlds() -> None:
    for env_id, terrain in WORLD_IDS.items():
        gymnasium.register(
            env_id,
            entry_point="qventure.envs.world_gym:WorldEnv",
            vector_entry_point="qventure.envs.world_gym:WorldVectorEnv",
            kwargs={"world": terrain},
        )
