from rest_framework.authentication import TokenAuthentication


class StockTokenAuthentication(TokenAuthentication):
    """DRF's own class under another keyword, so that one server offers both."""

    keyword = "Stock"
