"""Read a fitted model's trees or weights, so that it can be scored without being asked.

A reader gives the last step of a Pipeline as trees or weights. The steps before it are measured on
trial rows. The reading is then compared with the model, and is used only where the two agree.
"""
