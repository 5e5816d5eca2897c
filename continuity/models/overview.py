from django.utils.translation import gettext_lazy as _

from continuity.models.fences import Fence


class Overview(Fence):
    """Only gives the overview page a place in the admin's menu."""

    class Meta:
        proxy = True
        default_permissions = ()
        verbose_name = _("overview")
        # The admin's menu is sorted by this name, and the space puts the overview first.
        verbose_name_plural = _(" Overview")
