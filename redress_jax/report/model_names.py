"""What tables and plots call a trained model and its simple alternatives."""

MODELS = {
    "fair": "This model",
    "vanilla": "Vanilla",
    "smooth": "Smoothing over peers",
    "averaging": "Averaging over peers",
    "logistic": "Logistic regression",
    "linear": "Linear regression",
    "boosting": "Gradient boosting",
    "degrees": "The product of degrees",
    "allocation": "Resource allocation",
    "walk": "A walk of three links",
    "ease": "EASE",
    "features": "The likeness of features",
    "untrained": "The untrained embedding",
}
