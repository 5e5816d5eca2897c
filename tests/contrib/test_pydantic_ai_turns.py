"""Pydantic AI inside a turn."""


def test_the_recipe_survives_a_kill_at_each_step(kills_survived):
    assert kills_survived("pydantic_ai", "store") >= 3
