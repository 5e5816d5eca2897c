from django.urls import path

from examples import event_stream

urlpatterns = [path("agents/<identity>/changes/", event_stream.changes)]
