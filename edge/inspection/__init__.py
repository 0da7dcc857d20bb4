"""Step 3: finds fruit in a picture, cuts its views, and shows them to the models."""
