defaults:
  memory: 512MiB

tables:
  - name: orders
    table: ${LAKE}/orders
    sources: ["${DROP}/orders"]
    key: [id]
  - name: clicks
    table: ${LAKE}/clicks
    sources: ["${DROP}/clicks"]
