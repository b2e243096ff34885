"""Prints COUNT rules, each with a mask of its own, of which the default traffic matches only the last."""

import sys

MOST = 200

if __name__ == "__main__":
    count = int(sys.argv[1])
    if not 1 <= count <= MOST:
        sys.exit(f"expected 1 to {MOST} rules")
    for number in range(count - 1):
        print(f"deny src net 10.0.0.0/{8 + number % 25} and dst net 100.0.0.0/{8 + number // 25}")
    print("allow src net 198.18.0.0/16 and dst net 198.19.0.0/16")
