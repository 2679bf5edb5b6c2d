"""A shopping cart, with a bug for pi to find."""


def subtotal(items):
    return sum(price * quantity for price, quantity in items)


def total(items, discount_percent=0):
    amount = subtotal(items)
    return amount - amount * discount_percent


if __name__ == "__main__":
    print(total([(20, 2), (10, 1)], discount_percent=10))
