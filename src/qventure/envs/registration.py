"""Gives Gymnasium the ids of our environments, without loading them."""

import gymnasium

WORLD_IDS = {f"qventure/{name.title()}-v0": name for name in ("flat", "hills", "rugged")}


def register_environments() -> None:
    gymnasium.register("qventure/Pole-v0", "qventure.envs.pole:PoleEnv", max_episode_steps=3000)
    for env_id, terrain in WORLD_IDS.items():
        gymnasium.register(
            env_id,
            entry_point="qventure.envs.world_gym:WorldEnv",
            vector_entry_point="qventure.envs.world_gym:WorldVectorEnv",
            kwargs={"world": terrain},
        )
