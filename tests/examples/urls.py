from django.urls import include, path

urlpatterns = [path("chat/", include("examples.event_stream"))]
