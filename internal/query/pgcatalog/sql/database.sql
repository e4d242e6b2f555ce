ATTACH ':memory:' AS frazil;
USE frazil;
BEGIN;
CREATE SCHEMA live;
CREATE SCHEMA log;
CREATE SCHEMA deleted;
CREATE SCHEMA rejected;
CREATE SCHEMA pg;
CREATE SCHEMA pg_information;
CREATE SCHEMA pg_session;
SET search_path = 'frazil.pg';

CREATE TYPE pg.name AS VARCHAR;
CREATE TYPE pg.regclass AS VARCHAR;
CREATE TYPE pg.regnamespace AS VARCHAR;
CREATE TYPE pg.regproc AS VARCHAR;
CREATE TYPE pg.regtype AS VARCHAR;
CREATE TYPE pg.jsonb AS JSON;
