from django.contrib.auth.decorators import login_required
from django.contrib.auth.views import LoginView, LogoutView
from django.urls import include, path
from django.views.generic import TemplateView

from continuity.contrib.chat import chat_urls
from continuity.contrib.pydantic_ai import chat_history
from examples.support.agents import inbox, store

routes = chat_urls(
    inbox,
    identity=lambda request, chat_id: f"support:{request.user.pk}:{chat_id}",
    history=chat_history(store),
)
urlpatterns = [
    path("", login_required(TemplateView.as_view(template_name="chat.html"))),
    path("chat/", include(routes)),
    path("login/", LoginView.as_view()),
    path("logout/", LogoutView.as_view()),
]
