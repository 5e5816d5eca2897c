"""Reads the admin's pages, and sends their forms back as a browser would."""

import html
import re
from urllib.parse import urlencode

from django.contrib.admin.utils import quote
from django.contrib.auth.models import Permission
from django.test import Client
from django.urls import reverse

from tests.factories import UserFactory


def url(model, view="changelist", key=None):
    return reverse(f"admin:continuity_{model}_{view}", args=[] if key is None else [quote(key)])


def page_url(page="change", identity="a", **query):
    return url("continuityrecord", page, identity) + (f"?{urlencode(query)}" if query else "")


def text_of(response):
    assert response.status_code == 200
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.content.decode())).split())


def said(response):
    """The messages at the top of the page."""
    return [str(each) for each in response.context["messages"]]


def shown(response):
    return [row.pk for row in response.context["cl"].result_list]


def links_in(response, label):
    pattern = rf'<a[^>]* href="([^"]*)"[^>]*>[^<]*{label}[^<]*</a>'
    return [html.unescape(each) for each in re.findall(pattern, response.content.decode())]


def staff_with(*codenames):
    user = UserFactory(is_staff=True)
    user.user_permissions.set(Permission.objects.get(codename=each) for each in codenames)
    return user


def in_another_tab(client):
    """A client with the same login, for a request in another thread."""
    other = Client()
    other.cookies.load({name: each.value for name, each in client.cookies.items()})
    return other


def open_confirmation(client, address):
    """Returns the page's text, and a function that confirms it and returns the next page's."""
    page = client.get(address)
    form = form_in(page)
    return text_of(page), lambda **edits: text_of(client.post(address, form | edits, follow=True))


def form_in(page):
    hidden = re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', page.content.decode())
    return {name: html.unescape(value) for name, value in hidden}
