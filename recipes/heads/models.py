"""From a model's name to its recipe."""

from recipes.heads import default_set, open_set
from recipes.heads.plan import FULL, Plan
from recipes.steps import Step


def _last_steps(plan: Plan) -> dict[str, Step]:
    return {step.name: step for step in (*default_set.models(plan), *open_set.models(plan))}


MODELS = tuple(_last_steps(FULL))


def recipe(name: str, plan: Plan = FULL) -> Step:
    """Its last step, whose folder holds the model file and the checkpoint."""
    return _last_steps(plan)[name]
