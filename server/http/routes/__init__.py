"""The API, a file for each subject, with the models that only it uses."""
