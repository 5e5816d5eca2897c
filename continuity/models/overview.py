from django.utils.translation import gettext_lazy as _

from continuity.models.fences import Fence


class Overview(Fence):
    """Only gives the overview page a place in the admin's menu."""

    class Meta:
        proxy = True
        default_permissions = ()
        verbose_name = verbose_name_plural = _("overview")
