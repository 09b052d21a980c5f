-- Modelled on the query by which `drizzle-kit pull` tells a serial column from a plain one.

SELECT a.attname, CASE WHEN a.atttypid = ANY ('{int,int8,int2}'::regtype[]) THEN CASE a.atttypid WHEN 'int'::regtype THEN 'four' WHEN 'int2'::regtype THEN 'two' END END, pg_get_serial_sequence(a.attrelid::regclass::text, a.attname)::regclass FROM pg_attribute a WHERE a.attrelid = 'reviews'::regclass AND a.attnum > 0 ORDER BY a.attnum
--> [('id', 'four', None), ('product_id', 'four', None), ('stars', 'two', None)]
