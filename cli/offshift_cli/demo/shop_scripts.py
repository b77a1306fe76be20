"""What the scripted model does in the sample shop: explore it, and mend it."""

from offshift_cli.demo import shop
from offshift_cli.demo.script import Call, Say, Step
from offshift_supervisor.layout import WORKSPACE

FOCUS, HINT = "Look at the products and the cart", "Start with the sums"

LIST_PRODUCTS = Call(
    "propose_scenario",
    {
        "key": "products",
        "title": "The start page lists the products",
        "steps": [{"do": "expect_visible", "role": "link", "name": shop.PRODUCT}],
        "expected": "A signed-in shopper sees what is for sale.",
        "observed": "Three products, each with its price.",
        "found_at": "/",
    },
)
_PRODUCT, _QUANTITY = {"role": "link", "name": shop.PRODUCT}, {"label": "Quantity", "value": "3"}
_ADD = {"role": "button", "name": "Add to cart"}
TOTAL_CART = Call(
    "propose_scenario",
    {
        "key": "cart-total",
        "title": "The cart's total counts each item",
        "steps": [
            {"do": "click", **_PRODUCT},
            {"do": "type", **_QUANTITY},
            {"do": "click", **_ADD},
            {"do": "expect_text", "value": shop.RIGHT_TOTAL},
        ],
        "expected": f"Three packs at $4.50 give {shop.RIGHT_TOTAL}.",
        "observed": f"The cart shows a quantity of 3, and {shop.WRONG_TOTAL}.",
        "found_at": "/cart",
    },
)

EXPLORE: tuple[Step, ...] = (
    Call("browser_snapshot", {}),
    LIST_PRODUCTS,
    Call("browser_click", _PRODUCT),
    Call("browser_type", _QUANTITY),
    Call("browser_click", _ADD),
    Say("Three packs cost as much as one, which must be wrong."),
    TOTAL_CART,
    Say("The products are listed. The cart's total leaves out the quantity."),
)

_FAULTY = f"{WORKSPACE}/{shop.FAULTY_FILE}"
FIX: tuple[Step, ...] = (
    Call("Read", {"file_path": _FAULTY}),
    Say("The sum leaves out the quantities."),
    Call("Edit", {"file_path": _FAULTY, "old_string": shop.FAULT, "new_string": shop.MEND}),
    Say("The total now multiplies each price by its quantity."),
)
