"""The API's routes, in the front process: a file for each subject, with the models that only it uses."""
