"""What a plan leaves free."""

from plimsoll.memory.plan import Plan


def spare_tokens(plan: Plan) -> int:
    """How many tokens of cache, beyond the context's, there is memory for."""
    rooms = (
        (pool.budget_bytes - pool.cost.total) * (plan.options.n_ctx or 0) // pool.cost.cache
        for pool in plan.pools
        if pool.cost.cache
    )
    return max(0, min(rooms, default=0))
