"""Train FCX's generator against the user's model.

`trainer` runs it. The solvers first answer some training rows (`examples`). The loss then adds the
rules (`penalty`), the causal graph (`causal`) and LOF to the model's verdict (`surrogate`).
"""
