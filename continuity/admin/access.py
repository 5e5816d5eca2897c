from contextlib import suppress
from typing import TYPE_CHECKING, Any

from django import forms
from django.contrib import admin
from django.contrib.admin.widgets import AdminTextInputWidget
from django.contrib.auth import get_user_model
from django.core.exceptions import ObjectDoesNotExist, ValidationError
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from continuity.admin.base import KeySearchAdmin, warn_of_wildcard
from continuity.admin.formats import prefix_name
from continuity.models import AccessGrant

if TYPE_CHECKING:
    ModelChoiceField = forms.ModelChoiceField[Any]
else:
    ModelChoiceField = forms.ModelChoiceField

USERNAME = get_user_model().USERNAME_FIELD


class UserField(ModelChoiceField):
    """Accepts a user's name, or else their id."""

    widget = AdminTextInputWidget
    default_error_messages = {"invalid_choice": _("There is no user “%(value)s”.")}

    def to_python(self, value: Any) -> Any:
        if self.queryset is not None and value and "\0" not in value:
            with suppress(ObjectDoesNotExist, ValidationError, ValueError):
                return self.queryset.get(**{USERNAME: value})
        return super().to_python(value)


class AccessGrantForm(forms.ModelForm):  # type: ignore[type-arg]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.user_id is not None:
            self.initial["user"] = self.instance.user.get_username()


@admin.register(AccessGrant)
class AccessGrantAdmin(KeySearchAdmin):
    form = AccessGrantForm
    list_display = ("user", "covers", "level", "store")
    list_filter = ("level",)
    search_fields = ("prefix", f"user__{USERNAME}")

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "user":
            return db_field.formfield(
                form_class=UserField, help_text=_("The name they log in with.")
            )
        return super().formfield_for_dbfield(db_field, request, **kwargs)

    def save_model(self, request: HttpRequest, obj: AccessGrant, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        warn_of_wildcard(request, obj.prefix)

    @admin.display(description=_("prefix"), ordering="prefix")
    def covers(self, grant: AccessGrant) -> str:
        return prefix_name(grant.prefix)
