"""The one loop, the model topic, and the services that run on them."""
