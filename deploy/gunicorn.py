"""gunicorn --config deploy/gunicorn.py --bind 127.0.0.1:8001"""

wsgi_app = "project.wsgi"
preload_app = True
workers = 2
# A save that waits for a lock takes up a thread, and renewals must still get through.
threads = 8
