import os

from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "project.settings")
# Not for ASGI, where each request has a thread, and so a connection, of its own.
os.environ.setdefault("DJANGO_CONN_MAX_AGE", "600")
application = get_wsgi_application()
