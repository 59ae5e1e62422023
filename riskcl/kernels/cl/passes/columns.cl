// The scenario columns that a book reads, gathered for a launch: every column of the first GRANULE scenarios,
// then of the next. They are float64 only if they came as that.

// Where a vector of scenarios is in the first column. Each next column is GRANULE / WIDTH vectors on.
#define FIRST_COLUMN(vector, column_count) \
    ((size_t)((vector) / (GRANULE / WIDTH)) * (column_count) * (GRANULE / WIDTH) + (vector) % (GRANULE / WIDTH))

#define COLUMN_FROM(type, columns, first, column) \
    STRIDED(global const VECTOR(type), (global const VECTOR(type) *)(columns) + (first), column, GRANULE / WIDTH)
#define COLUMN_OF(type, from, columns, at) CONVERT(type, ((global const VECTOR(from) *)(columns))[at])
#if HAS_DOUBLE
#define READ_COLUMN(type, columns, is_double, at) \
    ((is_double) ? COLUMN_OF(type, double, columns, at) : COLUMN_OF(type, float, columns, at))
#else
#define READ_COLUMN(type, columns, is_double, at) COLUMN_OF(type, float, columns, at)
#endif
