# Paths are relative to this file. ${LAKE} comes from --set or the environment.
defaults:
  property:
    owner: sales

tables:
  - name: orders
    group: sales
    table: ${LAKE:-../scratch}/orders
    sources: [orders]
    key: [id]

  - name: order-places
    group: sales
    table: ${LAKE:-../scratch}/order-places
    sources: [orders, narrowed]
    include: [id, address, price]
    cast: {id: long, price: "decimal(12,2)"}

  - name: late-orders
    table: ${LAKE:-../scratch}/orders
    sources: narrowed
    key: id
    on: {narrow: ${NARROW:-upcast}}
