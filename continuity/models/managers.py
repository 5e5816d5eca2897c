from typing import TypeVar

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
