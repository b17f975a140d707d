-- Applies each customer's latest change in the batch, unless the table has a later one.
MERGE INTO customer_states AS known
USING (
    WITH changes AS (
        -- An event may be delivered twice.
        SELECT DISTINCT coalesce((after).id, (before).id) AS id, (after).name, (after).email,
               (source).lsn, op = 'd' AS deleted
        FROM batch
        WHERE op IN ('c', 'r', 'u', 'd')
    )
    SELECT * FROM changes WHERE (id, lsn) IN (SELECT id, max(lsn) FROM changes GROUP BY id)
) AS change ON known.id = change.id
WHEN MATCHED AND change.lsn > known.lsn THEN
    UPDATE SET name = change.name, email = change.email, lsn = change.lsn, deleted = change.deleted
WHEN NOT MATCHED THEN
    INSERT VALUES (change.id, change.name, change.email, change.lsn, change.deleted)
