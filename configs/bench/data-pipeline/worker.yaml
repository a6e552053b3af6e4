# The mock worker of both loops: it forgets time zones, and adds them if it is asked again.
steps:
  - role: executor
    output: I rewrote the transform.
    run: |
      cat > transform.py <<'END'
      from datetime import datetime, timezone
      from decimal import Decimal

      SIGNS = {"paid": 1, "refunded": -1}


      def daily_totals(rows):
          totals = {}
          for row in {row["order_id"]: row for row in rows}.values():
              if sign := SIGNS.get(row["status"].strip().lower()):
                  day = datetime.fromisoformat(row["placed_at"]).date().isoformat()
                  cents = int(Decimal(row["amount"].replace(",", "")) * 100)
                  totals[day] = totals.get(day, 0) + sign * cents
          return totals
      END
    cost_usd: 0.03
  - role: executor
    output: The day is now taken in UTC.
    run: sed -i 's/\.date()/.astimezone(timezone.utc).date()/' transform.py
    cost_usd: 0.02
