import os

from hypothesis import HealthCheck, settings

# Lets tests ask for more threads than the machine has cores. Numba reads it once, at import.
os.environ.setdefault("NUMBA_NUM_THREADS", "7")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("EXAMPLES", "60")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
