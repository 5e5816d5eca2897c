"""What the store's models have in common."""

from typing import ClassVar, Self, TypeVar

from django.db import models

from continuity.db.routing import store_alias

M = TypeVar("M", bound=models.Model)


class StoreManager(models.Manager[M]):
    """Reads from the store's database unless told otherwise."""

    def get_queryset(self) -> models.QuerySet[M]:
        return super().get_queryset().using(self._db or store_alias())


class PayloadManager(StoreManager[M]):
    def get_queryset(self) -> models.QuerySet[M]:
        return super().get_queryset().defer("payload")


class StoreModel(models.Model):
    """A table in the store's database. It has no permissions unless its own Meta names some."""

    objects: ClassVar[models.Manager[Self]] = StoreManager()

    class Meta:
        abstract = True
        default_permissions = ()
