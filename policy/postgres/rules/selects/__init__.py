"""The rules that change a SELECT as a whole: its column names, its order and its FROM clause."""
