from django.db import models


class Row(models.Model):
    identity = models.CharField(primary_key=True, max_length=255)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.identity


class Lease(Row):
    token = models.BigIntegerField(default=0)
    holder = models.CharField(max_length=255)
    expires_at = models.DateTimeField(null=True)


class Record(Row):
    version = models.BigIntegerField(default=0)


class Blob(Row):
    version = models.BigIntegerField(default=0)
    sha256 = models.CharField(max_length=64)
    data = models.BinaryField()
