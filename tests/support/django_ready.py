"""Imported once by the fork server, so that each process it starts has Django set up."""

import django

django.setup()
