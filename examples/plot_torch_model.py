"""
How do I explain a torch module?
================================

Wrap it with its preprocessor, and pass it like any other model.
"""

import matplotlib.pyplot as plt
import torch

from sklearn_fcx import FCXCounterfactualExplainer, FCXPreprocessor
from sklearn_fcx.datasets import load_german_credit
from sklearn_fcx.nn import TorchBlackBox
from sklearn_fcx.plot import ChangesDisplay

credit = load_german_credit()
X, y = credit.data, credit.target
encoder = FCXPreprocessor().fit(X)
inputs = torch.tensor(encoder.transform(X), dtype=torch.float32)
is_good = torch.tensor((y == "good").to_numpy(), dtype=torch.float32)

torch.manual_seed(0)
module = torch.nn.Sequential(
    torch.nn.Linear(inputs.shape[1], 16), torch.nn.ReLU(), torch.nn.Linear(16, 1)
)
optimizer = torch.optim.Adam(module.parameters(), lr=0.01, weight_decay=0.005)
for _ in range(200):
    optimizer.zero_grad()
    torch.nn.functional.binary_cross_entropy_with_logits(module(inputs)[:, 0], is_good).backward()
    optimizer.step()

# The wrapper says how to feed the module, and `y` names its classes: the one logit is for the
# second, "good". The generator trains on the module's own gradients, with no surrogate.
explainer = FCXCounterfactualExplainer(
    target="good",
    constraints=credit.constraints,
    ordinal_features=credit.ordinal_features,
    max_epochs=40,
    random_state=0,
).fit(X, y, TorchBlackBox(module, preprocessor=encoder))

explanation = explainer.explain(X.head(300))
print(explanation)
ChangesDisplay.from_explanation(explanation)
plt.show()
