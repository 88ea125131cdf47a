CREATE TABLE products (id serial PRIMARY KEY, name text NOT NULL, cents integer NOT NULL);
CREATE TABLE orders (id serial PRIMARY KEY, email text NOT NULL, total integer NOT NULL);
INSERT INTO products (name, cents) VALUES ('Teapot', 1250), ('Green tea', 480), ('Two cups', 900);
