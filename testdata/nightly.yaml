# Paths are relative to this file. LAKE comes from --set or the environment.
defaults:
  group: sales
  key: [id]
  property: {owner: sales}

tables:
  - name: orders
    table: ${LAKE:-../scratch}/orders
    sources: [orders]

  - name: late-orders
    table: ${LAKE:-../scratch}/orders
    sources: [narrowed]
    on: {narrow: upcast}

  - name: prices
    group: finance
    table: ${LAKE:-../scratch}/prices
    sources: [orders, narrowed]
    include: [id, price]
    cast: {id: long, price: "decimal(12,2)"}
