import sys

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.urls import include, path
from django.views.defaults import server_error
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerView

from continuity.admin.outages import page_for
from project import tokens

tokens.show_each_key_once()

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("admin/", admin.site.urls),
    path("api/continuity/", RedirectView.as_view(pattern_name="docs")),
    path("api/continuity/", include("continuity.urls")),
    path("api/schema/", SpectacularAPIView.as_view(), name="schema"),
    path("api/docs/", SpectacularSwaggerView.as_view(url_name="schema"), name="docs"),
]


def handler500(request: HttpRequest) -> HttpResponse:
    """Django's own pages, such as the login, explain an outage as Continuity's do."""
    return page_for(sys.exception()) or server_error(request)
