from django.urls import include, path

urlpatterns = [path("api/continuity/", include("continuity.urls"))]
