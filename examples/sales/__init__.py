"""One sales file goes to a warehouse load, a fraud check and a queue for model retraining."""
