import factory
from django.contrib.auth import get_user_model
from rest_framework.authtoken.models import Token

from continuity.models import AccessGrant
from continuity.types import Record


class RecordFactory(factory.Factory):
    class Meta:
        model = Record

    identity = "a"
    agent_runtime_id = "runtime"
    session_id = "s"
    generation = 0
    checkpoint_version = 0


class UserFactory(factory.django.DjangoModelFactory):
    class Meta:
        model = get_user_model()

    class Params:
        superuser = factory.Trait(is_staff=True, is_superuser=True)

    username = factory.Sequence(lambda n: f"user{n}")


class TokenFactory(factory.django.DjangoModelFactory):
    class Meta:
        model = Token

    user = factory.SubFactory(UserFactory)


class AccessGrantFactory(factory.django.DjangoModelFactory):
    class Meta:
        model = AccessGrant

    user = factory.SubFactory(UserFactory)
    prefix = ""
    level = "write"
